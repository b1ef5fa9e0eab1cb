"""What each curve is called, and what it means to someone who has not met it."""

from typing import NamedTuple

from phasescope.probe import Probe


class Quantity(NamedTuple):
    """The words for one curve.

    Attributes:
        title: Its name in a sentence or a table.
        meaning: How to read it.
        family: The title of the chart that it shares with curves of its kind, if any.
        member: Its name within that chart.
    """

    title: str
    meaning: str
    family: str = ""
    member: str = ""


_ACCURACY = ("How well a row's class can be told from the other rows.", "Accuracy")
_RISK = (
    "How often one of 5 rows from other classes is as close as a row of the same class. It is "
    "not downstream accuracy, and its 95% band holds only if the probe was held out.",
    "Contrastive risk",
)
_AGREEMENT = (
    "ARI and AMI are 1 where clusters are classes. They skip outliers, so read the coverage too.",
    "Clusters against classes",
)
_MEASURED = {
    "shape_distance": Quantity("Distance from the final shape", "Flat in a phase, steep between."),
    "change": Quantity("Speed of change", "What the detector sees: transitions are its peaks."),
    "cka": Quantity("CKA with the last snapshot", "1 where they differ only by a rotation."),
    "neighbour_overlap": Quantity(
        "Neighbours kept to the end", "The share of nearest neighbours that are the final ones."
    ),
    "effective_rank": Quantity("Effective rank", "How many directions are in use (RankMe)."),
    "radius": Quantity("Radius", "The typical distance of a point from the centre."),
    "uniformity": Quantity("Uniformity", "Lower is more evenly spread. 0 is collapsed."),
    "intrinsic_dimension": Quantity("Intrinsic dimension", "The dimension as seen from close up."),
    "alignment": Quantity("Alignment", "How far apart views of one thing land. Lower is closer."),
    "lidar": Quantity("LiDAR", "How many directions tell different things apart."),
    "knn_accuracy": Quantity("kNN accuracy", *_ACCURACY, "kNN"),
    "linear_probe_accuracy": Quantity("Linear-probe accuracy", *_ACCURACY, "linear probe"),
    "risk": Quantity("Contrastive risk", *_RISK, "risk"),
    "risk_low": Quantity("Contrastive risk, lower limit", *_RISK, "lower limit"),
    "risk_high": Quantity("Contrastive risk, upper limit", *_RISK, "upper limit"),
    "risk_chance": Quantity("Contrastive risk at chance", *_RISK, "chance"),
    "ari": Quantity("ARI", *_AGREEMENT, "ARI"),
    "ami": Quantity("AMI", *_AGREEMENT, "AMI"),
    "coverage": Quantity("Coverage by clusters", *_AGREEMENT, "coverage"),
    "ari_singletons": Quantity("ARI with outliers", *_AGREEMENT, "ARI with outliers"),
    "epsilon": Quantity("Best DBSCAN radius", "The ε that gives the best ARI."),
    "clusters": Quantity("Number of clusters", "At the middle radius, chosen without labels."),
    "clusters_per_class": Quantity("Clusters per class", "Those that hold 5% of a class or more."),
    "buds": Quantity("Buds", "Clusters that have split off so far, less those that merged."),
    "polyhedron_error": Quantity(
        "Distance from a polyhedron", "Degrees between the class means and a regular figure."
    ),
    "h0_gap": Quantity("Widest gap (H0)", "Grows as a cluster splits off. In radii."),
    "h1_loop": Quantity("Largest loop (H1)", "Grows as a ring closes. In radii."),
}


def describe_measured(name: str, probe: Probe) -> Quantity:
    """The words for a curve that the analysis computed."""
    kind, _, member = name.partition("/")
    if kind == "singular_value":
        meaning = "The cloud's relative length along each of its main axes."
        return Quantity(f"Singular value {member}", meaning, "Singular values", member)
    if kind == "r2":
        meaning = "How well each true quantity can be read off a straight axis. 1 is perfectly."
        latent = latent_title(member, probe)
        return Quantity(f"R² of {latent}", meaning, "What the model has learnt (R²)", latent)
    if kind == "r2_quadratic":
        meaning = "How well each true quantity can be read with a curved fit."
        latent = latent_title(member, probe)
        return Quantity(f"Degree-2 R² of {latent}", meaning, "Degree-2 R²", latent)
    if name.startswith("risk") and probe.trained_on:
        meaning = "The probe is training data, so neither this nor its band speaks of unseen data."
        return _MEASURED[name]._replace(meaning=meaning, family="Contrastive risk on training data")
    return _MEASURED[name]


def describe_logged(name: str, probe: Probe) -> Quantity:
    """The words for a curve that came with the run."""
    if name == "loss":
        return Quantity("Training loss", "What you would usually watch.")
    if name in ("probe_loss", "chance_loss"):
        family = f"Loss on {probe.meanings.get('groups', 'the probe')}"
        meaning = "The same loss, on pairs of views that training never saw."
        if name == "probe_loss":
            return Quantity(family, meaning, family, "loss")
        return Quantity("Loss at chance", meaning, family, "chance")
    if name == "conserved_share":
        return Quantity("Conserved share", "1 where the embedding is constant along a trajectory.")
    return Quantity(name, "")


def latent_title(name: str, probe: Probe) -> str:
    """A latent's name, after its meaning where that is known: "energy (H)"."""
    return f"{probe.meanings[name]} ({name})" if name in probe.meanings else name
