"""The command: settings, the runner, executors and the output directory."""
