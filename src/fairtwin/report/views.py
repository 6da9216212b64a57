"""An audit of several protected columns, one column at a time."""

from fairtwin.report.wording import Data


def views(data: Data) -> list[Data]:
    """The audit of each protected column, each shaped like a whole one."""
    return [{**data, **each, "attributes": [], "is_part": True} for each in data["attributes"]] or [data]


def own_groups(data: Data) -> list[Data]:
    return [row for row in data["groups"] if set(row["group"]) == set(data["reference"])]
