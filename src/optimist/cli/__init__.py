"""The `optimist` command. Each subcommand is a thin wrapper that imports the library lazily."""
