"""What the service does, shared by the API and the commands. Each use case joins the engine to the store."""
