"""Shortest paths on a road map, which has cycles: Dijkstra's algorithm, and A* with the distance as the crow flies.

python examples/shortest_paths.py [ORIGIN DESTINATION]
"""

import math
import sys

from deductive import Labels, LogWeights, Solver, System, variables
from deductive.strategies import AStar

City = Labels("City")
a, b = variables("a b")

routes = System("routes")
road = routes.input("road", City, City)
origin, destination = (routes.input(name, City, per_run=True) for name in ("origin", "destination"))
reach = routes.item("reach", city=City)

reach[a] += origin[a]
reach[b] += reach[a] * road[a, b]
routes.goal += reach[a] * destination[a]

EARTH_RADIUS = 6371
# Latitude and longitude.
PLACES = {
    "Amsterdam": (52.37, 4.90), "Barcelona": (41.39, 2.17), "Berlin": (52.52, 13.40), "Bordeaux": (44.84, -0.58),
    "Brussels": (50.85, 4.35), "Budapest": (47.50, 19.04), "Cologne": (50.94, 6.96), "Frankfurt": (50.11, 8.68),
    "Hamburg": (53.55, 9.99), "Lisbon": (38.72, -9.14), "Lyon": (45.76, 4.84), "Madrid": (40.42, -3.70),
    "Marseille": (43.30, 5.37), "Milan": (45.46, 9.19), "Munich": (48.14, 11.58), "Paris": (48.86, 2.35),
    "Prague": (50.08, 14.44), "Rome": (41.90, 12.50), "Venice": (45.44, 12.32), "Vienna": (48.21, 16.37),
    "Warsaw": (52.23, 21.01), "Zurich": (47.38, 8.54),
}  # fmt: skip
# Rough kilometres, the same both ways.
ROADS = {
    "Lisbon Madrid": 625, "Madrid Barcelona": 620, "Madrid Bordeaux": 685, "Barcelona Bordeaux": 635,
    "Barcelona Marseille": 505, "Bordeaux Paris": 585, "Bordeaux Lyon": 555, "Marseille Lyon": 315,
    "Marseille Milan": 520, "Lyon Paris": 465, "Lyon Milan": 445, "Lyon Zurich": 430, "Paris Brussels": 310,
    "Paris Frankfurt": 575, "Brussels Amsterdam": 210, "Brussels Cologne": 210, "Amsterdam Cologne": 260,
    "Amsterdam Hamburg": 465, "Cologne Hamburg": 425, "Cologne Frankfurt": 190, "Hamburg Berlin": 290,
    "Frankfurt Berlin": 550, "Frankfurt Prague": 510, "Frankfurt Munich": 395, "Frankfurt Zurich": 410,
    "Zurich Munich": 315, "Zurich Milan": 280, "Milan Venice": 270, "Milan Rome": 575, "Venice Rome": 530,
    "Venice Vienna": 600, "Munich Vienna": 435, "Munich Prague": 380, "Berlin Prague": 350, "Berlin Warsaw": 575,
    "Prague Vienna": 330, "Prague Warsaw": 680, "Vienna Warsaw": 680, "Vienna Budapest": 245,
}  # fmt: skip


def as_the_crow_flies(end):
    """No road is shorter than the great circle, so this estimate keeps A* exact."""
    north, east = map(math.radians, PLACES[end])

    def estimate(city):
        latitude, longitude = math.radians(city[0]), math.radians(city[1])
        across = math.cos(latitude) * math.cos(north) * math.sin((longitude - east) / 2) ** 2
        return -2 * EARTH_RADIUS * math.asin(math.sqrt(math.sin((latitude - north) / 2) ** 2 + across))

    return AStar(estimate, city=PLACES)


def make_solver(roads=ROADS, **options):
    # A distance is a negated log weight.
    costs = {tuple(pair.split()[::way]): -distance for pair, distance in roads.items() for way in (1, -1)}
    return Solver(routes, {"road": LogWeights(costs)}, **options)


def path(chart):
    return [city for (city,) in reversed(chart.proof().uses(reach))]


if __name__ == "__main__":
    start, end = sys.argv[1:3] if len(sys.argv) == 3 else ("Paris", "Budapest")
    if not {start, end} <= PLACES.keys():
        sys.exit(f"the map has only {', '.join(PLACES)}")
    print(routes, end="\n\n")
    for name, strategy in (("bestfirst", "bestfirst"), ("astar", as_the_crow_flies(end))):
        chart = make_solver(strategy=strategy).run(origin=start, destination=end)
        print(f"{name:>9}: {' - '.join(path(chart))}, {abs(chart.value):.0f} km")
        print(f"{'':>9}  popped {chart.work.popped} items, of {chart.work.pushed} pushed")
