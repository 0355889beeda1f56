"""One module for each provider. Each imports its geospatial and HTTP libraries only when it fetches."""
