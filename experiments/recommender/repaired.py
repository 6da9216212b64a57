"""FairRecommender, along its dial."""

from fairtwin.recommend import FairRecommender

from .protocol import K, cached, split

DIALS = (1.0, 0.8, 0.6, 0.4, 0.2, 0.0)
DEFAULT = DIALS.index(FairRecommender().influence)


@cached
def curve(part, settings, seed):
    data = split(part)
    model = FairRecommender(**settings, random_state=seed).fit(data.log)
    points = [data.judge(model.recommend(k=K, influence=dial)) for dial in DIALS]
    if part == "validation":
        return points
    probes = {"probe": data.probe(model.z_y_), "forest": data.probe(model.z_y_, linear=False)}
    return [point | probes for point in points]
