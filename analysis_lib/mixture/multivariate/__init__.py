"""Maximum likelihood for several columns, by batched EM."""
