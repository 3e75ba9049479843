from .child_tables import as_uploaded as as_uploaded, people_plan as people_plan
from .design_keys import leaving_unchanged as leaving_unchanged
from .measure import remeasure as remeasure
from .outputs import Assembly as Assembly, Imputed as Imputed, Prepared as Prepared, Synthesized as Synthesized
from .pairing import places_in as places_in
from .pipeline import prepare as prepare
from .preflight import check_recipe as check_recipe
from .stages import (
    PREPARE as PREPARE,
    RUN as RUN,
    Call as Call,
    RunStage as RunStage,
    run_serially as run_serially,
    run_stages as run_stages,
    scheduled as scheduled,
)
from .verdict import judge as judge
