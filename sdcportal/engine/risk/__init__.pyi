from .matching import floors as floors
from .measures.measure import Limit as Limit
from .measures.registry import risk_limits as risk_limits
from .prescreen import (
    also_replacing as also_replacing,
    prescreen_giveaways as prescreen_giveaways,
    revealed_by_design as revealed_by_design,
)
