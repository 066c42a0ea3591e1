"""One module per command or command group. `optimist.cli.main` gives the commands their names."""
