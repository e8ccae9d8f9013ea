"""One module for each command or family of commands. Each imports the library only when it runs."""
