from sdcportal.engine.package.released import released_only  # noqa: F401
