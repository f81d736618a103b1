"""The routes, by subject. `service.api.access` says which keys may call each."""
