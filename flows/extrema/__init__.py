from tapelab.flows.extrema.score import score as score
from tapelab.flows.extrema.study import study as study
