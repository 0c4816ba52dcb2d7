"""What operators reach over HTTP: the API, the console and the probes."""
