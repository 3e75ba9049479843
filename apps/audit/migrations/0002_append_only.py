from typing import Any

from django.db import migrations

REFUSAL = "'The audit trail is append-only.'"
TRIGGERS = {
    "postgresql": [
        f"CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION {REFUSAL}; END $$",
        "CREATE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_event EXECUTE FUNCTION audit_refuse()",
    ],
    "sqlite": [
        f"CREATE TRIGGER audit_no_{act} BEFORE {act} ON audit_event BEGIN SELECT RAISE(ABORT, {REFUSAL}); END"
        for act in ("update", "delete")
    ],
}


def add_triggers(apps: Any, editor: Any) -> None:
    for statement in TRIGGERS[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]
    operations = [migrations.RunPython(add_triggers)]
