"""The HTTP API: routes, request bodies, keys and errors. What a route does is in `service.usecases`."""
