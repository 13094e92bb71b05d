"""The three families of features, and which of them each model is offered."""

from tapelab.schemas.chain import Dated, NetworkFeatures, SocialFeatures, TechnicalFeatures


def _names(schema: type[Dated]) -> tuple[str, ...]:
    return tuple(name for name in schema.dtypes() if name != "date")


FAMILIES = {
    "technical": _names(TechnicalFeatures),
    "social": _names(SocialFeatures),
    "network": _names(NetworkFeatures),
}
FAMILY_OF = {feature: family for family, features in FAMILIES.items() for feature in features}
OFFERED = {"base": FAMILIES["technical"] + FAMILIES["social"], "full": tuple(FAMILY_OF)}
