"""Tables: file readers, column roles, sample sheets, migrations and exporters."""
