from tapelab.flows.chain.score import score as score
from tapelab.flows.chain.study import study as study
