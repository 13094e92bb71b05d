from tapelab.flows.bellwether.score import score as score
from tapelab.flows.bellwether.study import study as study
