"""The paper's published figures, to show beside a run's."""

# Section II. The overall precision and recall are means over the three trends.
SCORES = {
    "base": {"accuracy": 0.37, "precision": 0.38, "recall": 0.36},
    "full": {"accuracy": 0.44, "precision": 0.46, "recall": 0.42},
}
RECALL = {"up": {"base": 0.28, "full": 0.41}, "down": {"base": 0.62, "full": 0.74}}
PRECISION = {"up": {"base": 0.52, "full": 0.59}, "down": {"base": 0.32, "full": 0.37}}
NETWORK_FEATURES = "6 of 15"
DAYS = "897 and 258"  # section IV.4.1
SLICE_DAYS = "about 14"  # this and the next: section IV.2.1
SLICE_PRICE_R = "−0.67"
