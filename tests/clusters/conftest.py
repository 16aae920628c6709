from cluster import cluster  # noqa: F401
