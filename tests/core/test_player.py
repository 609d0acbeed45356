import networkx as nx
import pytest

import jgb
from tests.problems import KEY, loss_table

GRAPH = jgb.Graph.from_networkx(nx.relabel_nodes(nx.cycle_graph(70), "film {}".format))
LOSSES = loss_table(12, 70)
LIVE = jgb.Live(GRAPH, losses=True)


@pytest.mark.parametrize(
    "policy", [jgb.SpectralTS(GRAPH), jgb.Exp3IX(), jgb.Exp3Coop(nx.path_graph(2))]
)
def test_stepping_by_hand_plays_what_simulate_plays(policy):
    run = jgb.simulate(policy, jgb.GraphFeedback(jgb.LossTable(LOSSES), GRAPH), KEY, 12, "action")
    player = jgb.Player(policy, jgb.GraphFeedback(LIVE, GRAPH), 12)
    for action, losses in zip(run.action.tolist(), LOSSES, strict=True):
        expected = (
            [GRAPH.labels[arm] for arm in action]
            if isinstance(action, list)
            else GRAPH.labels[action]
        )
        assert player.select() == player.select() == expected
        player.update(dict(zip(GRAPH.labels, losses, strict=True)))
    with pytest.raises(ValueError, match="all 12 rounds"):
        player.select()


def test_a_bad_outcome_is_refused_and_loses_nothing():
    player = jgb.Player(jgb.LinUCB(GRAPH, 1.0, 1.0), jgb.Live(GRAPH, bounds=(1, 5)), 5)
    with pytest.raises(ValueError, match=r"select\(\) before"):
        player.update(3)
    film = player.select()
    with pytest.raises(ValueError, match="at most 5"):
        player.update(6)
    player.update(4)
    assert player.diagnostics()["mean"][GRAPH.labels.index(film)] == 2


def test_side_observations_must_be_reported():
    player = jgb.Player(jgb.Exp3IX(), jgb.GraphFeedback(LIVE, GRAPH), 12)
    player.select()
    with pytest.raises(ValueError, match="reveals"):
        player.update(0.5)


@pytest.mark.parametrize("policy", [jgb.SpectralUCB(GRAPH), jgb.Exp3()])
def test_a_restored_player_goes_on_as_the_saved_one_would(policy, tmp_path):
    first, second = (jgb.Player(policy, LIVE, 12, seed=3) for _ in range(2))
    for loss in LOSSES[:6, 0]:
        first.select()
        first.update(loss)
    first.save(tmp_path / "player.json")
    second.restore(tmp_path / "player.json")
    assert second.history == first.history
    assert second.select() == first.select()
    for name, value in first.diagnostics().items():
        assert (second.diagnostics()[name] == value).all()
    with pytest.raises(ValueError, match=r"round 1 .* same policy, horizon and seed"):
        jgb.Player(jgb.Exp3(), LIVE, 12, seed=4).restore(tmp_path / "player.json")


def test_known_ratings_and_exclusions():
    player = jgb.Player(jgb.SpectralUCB(GRAPH, 1.0, 0.0), jgb.Live(GRAPH, bounds=(1, 5)), 5)
    player.update(5, arm="film 7")
    assert player.select() == "film 7"
    assert player.select(exclude=["film 7", "film 8"]) == "film 6"
    with pytest.raises(ValueError, match="no arm has the label 'film 99'"):
        player.update(5, arm="film 99")


def test_a_lone_outcome_belongs_to_the_played_arm():
    cycle = nx.DiGraph([("a", "b"), ("b", "c"), ("c", "a")])
    env = jgb.GraphFeedback(
        jgb.Live("abc", losses=True), nx.to_numpy_array(cycle), self_loops=False
    )
    player = jgb.Player(jgb.Exp3G(), env, 5)
    (revealed,) = cycle[player.select()]
    with pytest.raises(ValueError, match=f"reveals .'{revealed}'"):
        player.update(0.9)


def three_arms(horizon=5):
    return jgb.Player(jgb.UCBN(), jgb.Live(["a", "b", "ab"]), horizon)


@pytest.fixture
def saved(tmp_path):
    player = three_arms()
    for arm in ("a", "b", "ab"):
        player.update(0.5, arm=arm)
    player.save(tmp_path / "player.json")
    return tmp_path / "player.json"


@pytest.mark.parametrize(
    ("labels", "one"), [(["a", "b", "ab"], "ab"), ([5, 6, 7], 7), ([(0, 0), (0, 1), 1], (0, 1))]
)
def test_one_label_can_be_excluded(labels, one):
    player = jgb.Player(jgb.UCBN(), jgb.Live(labels), 5)
    for label in labels:
        player.update(float(label == one), arm=label)
    assert player.select() == one != player.select(exclude=one)


def test_a_tuple_that_could_be_one_label_or_two_is_refused():
    with pytest.raises(ValueError, match="one label or several"):
        jgb.Player(jgb.UCBN(), jgb.Live([0, 1, (0, 1)]), 5).select(exclude=(0, 1))


def test_a_refused_outcome_of_another_arm_leaves_the_selection():
    player = three_arms()
    assert player.select(exclude=["a", "b"]) == "ab"
    with pytest.raises(ValueError, match="at most 1"):
        player.update(7, arm="a")
    player.update(1)
    assert player.history == [("ab", {"ab": 1})]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-9],
        lambda text: "",
        lambda text: "[]",
        lambda text: text.replace('"ab": 0.5', '"ab": 7'),
        lambda text: text.replace('"ab": 0.5', '"ab": null'),
        lambda text: text.replace('"played": "ab"', '"played": "c"'),
        lambda text: text.replace('"version": 1', '"version": 2'),
    ],
)
def test_a_failed_restore_names_the_file_and_leaves_a_new_player(saved, damage):
    broken, player = saved.with_name("broken.json"), three_arms()
    broken.write_text(damage(saved.read_text()))
    with pytest.raises(ValueError, match=r"broken\.json"):
        player.restore(broken)
    assert player.history == []
    player.restore(saved)
    assert player.diagnostics()["counts"].tolist() == [1, 1, 1]


def test_saving_keeps_the_files_permissions(saved):
    saved.chmod(0o600)
    before = saved.stat().st_mode
    three_arms().save(saved)
    assert saved.stat().st_mode == before


def test_an_excluded_arm_is_never_returned():
    class Stubborn(jgb.UCBN):
        def select(self, state, t, noise, shown):
            return t * 0, None

    with pytest.raises(ValueError, match="Stubborn chose arm 0, which is not on offer"):
        jgb.Player(Stubborn(), jgb.Live("ab"), 5).select(exclude="a")
