"""Configuration, commands, the daemon, the server and its pages."""
