from sdcportal.engine.arrays import IntArray
from sdcportal.engine.records.display import displayed
from sdcportal.engine.records.records import Records


def spelled(records: Records, name: str, rows: IntArray) -> list[str]:
    return displayed(records.variable(name), records[name][rows])
