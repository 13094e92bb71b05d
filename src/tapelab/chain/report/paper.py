"""The paper's published figures, to show beside a run's."""

ACCURACY = {"base": 0.37, "full": 0.44}  # this and the next two: section II
BY_TREND = {  # "all" is the mean over the three trends
    "all": {"precision": {"base": 0.38, "full": 0.46}, "recall": {"base": 0.36, "full": 0.42}},
    "up": {"precision": {"base": 0.52, "full": 0.59}, "recall": {"base": 0.28, "full": 0.41}},
    "down": {"precision": {"base": 0.32, "full": 0.37}, "recall": {"base": 0.62, "full": 0.74}},
}
NETWORK_FEATURES = "6 of 15"
DAYS = "897 and 258"  # section IV.4.1
SLICE_DAYS = "about 14"  # this and the next: section IV.2.1
SLICE_PRICE_R = "-0.67"
