"""The service: the pipeline of `verify`, with HTTP and MQTT at its ends."""
