"""The table reader that all commands share: files, streams and data frames."""
