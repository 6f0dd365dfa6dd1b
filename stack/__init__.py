"""The services of a whole gate as local processes, for the tests and `make stack`."""
