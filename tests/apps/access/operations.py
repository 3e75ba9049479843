from tests.apps.access.rows import COORDINATOR, EVERYONE, Row

ROWS = {"health": Row(EVERYONE), "erase": Row(COORDINATOR)}
