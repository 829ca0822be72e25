"""The array backend, random streams, parallel jobs, serialization and progress reports."""
