"""1:N identification."""
