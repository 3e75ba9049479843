from typing import Any

from django.db import migrations, models

SIGNED = ("checkexception", "decision")
HELP = "Empty while it stands. It lapses for good, even if the cause is undone."


def give_reasons(apps: Any, editor: Any) -> None:
    for name in SIGNED:
        apps.get_model("releases", name).objects.filter(lapsed=True).update(lapsed_because="the policy changed")


class Migration(migrations.Migration):
    dependencies = [("releases", "0001_initial")]
    operations = [
        migrations.RemoveConstraint("decision", "one_decision_each"),
        *(
            migrations.AddField(name, "lapsed_because", models.CharField(blank=True, help_text=HELP, max_length=100))
            for name in SIGNED
        ),
        migrations.RunPython(give_reasons),
        *(migrations.RemoveField(name, "lapsed") for name in SIGNED),
        migrations.AddConstraint(
            "decision",
            models.UniqueConstraint(
                condition=models.Q(lapsed_because=""),
                fields=("round", "author", "candidate_hash", "evidence_hash", "policy_hash"),
                name="one_decision_each",
            ),
        ),
    ]
