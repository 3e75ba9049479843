from sdcportal.engine.records.lookup import Answers  # noqa: F401
