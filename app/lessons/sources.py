"""The papers and books that the lessons cite."""

from typing import NamedTuple


class Citation(NamedTuple):
    authors: str
    year: str
    title: str
    published: str
    gives: str
    """What the lessons take from it."""
    url: str = ""


SOURCES = {
    "schwartz": Citation(
        "Schwartz",
        "1993",
        "A Reinforcement Learning Method for Maximizing Undiscounted Rewards",
        "Tenth International Conference on Machine Learning, 298–305",
        "The paper that introduced R-learning.",
        "https://doi.org/10.1016/B978-1-55860-307-3.50045-9",
    ),
    "first-edition": Citation(
        "Sutton and Barto",
        "1998",
        "Reinforcement Learning: An Introduction",
        "First edition, section 6.7",
        "Relative values, the access-control queue, and R-learning with a recomputed error for ρ.",
    ),
    "second-edition-draft": Citation(
        "Sutton and Barto",
        "draft",
        "Reinforcement Learning: An Introduction",
        "A draft of the second edition, section 11.3",
        "R-learning with one δ for both Q and ρ, which is rholab’s default.",
    ),
    "second-edition": Citation(
        "Sutton and Barto",
        "2018",
        "Reinforcement Learning: An Introduction",
        "Second edition, chapters 2, 6, 8 and 12",
        "Optimism and UCB, Sarsa and Q-learning on the cliff, planning in the maze, and eligibility traces.",
    ),
    "watkins-dayan": Citation(
        "Watkins and Dayan",
        "1992",
        "Q-learning",
        "Machine Learning",
        "The proof that tabular Q-learning reaches Q* if every action keeps being tried in every state.",
        "https://doi.org/10.1007/BF00992698",
    ),
    "mahadevan": Citation(
        "Mahadevan",
        "1996",
        "Average Reward Reinforcement Learning: Foundations, Algorithms, and Empirical Results",
        "Machine Learning 22",
        "Experiments in which R-learning depends strongly on exploration and gets caught in poor cycles, and the "
        "difference between the best gain and the best bias.",
        "https://mlanthology.org/mlj/1996/mahadevan1996mlj-average",
    ),
    "abounadi": Citation(
        "Abounadi, Bertsekas and Borkar",
        "2001",
        "Learning Algorithms for Markov Decision Processes with Average Cost",
        "SIAM Journal on Control and Optimization 40(3), 681–698",
        "RVI Q-learning, with a proof that it converges.",
        "https://doi.org/10.1137/S0363012999361974",
    ),
    "wan-naik-sutton": Citation(
        "Wan, Naik and Sutton",
        "2021",
        "Learning and Planning in Average-Reward Markov Decision Processes",
        "arXiv:2006.16318",
        "Differential Q-learning, with a proof that it converges and no need for a reference state.",
        "https://arxiv.org/abs/2006.16318",
    ),
    "wan-sutton": Citation(
        "Wan and Sutton",
        "2022",
        "On Convergence of Average-Reward Off-Policy Control Algorithms in Weakly Communicating MDPs",
        "arXiv:2209.15141",
        "Both proofs extended to weakly communicating tasks, the widest kind that one unbroken run can solve.",
        "https://arxiv.org/abs/2209.15141",
    ),
    "reward-centering": Citation(
        "Naik, Wan, Tomar and Sutton",
        "2024",
        "Reward Centering",
        "arXiv:2405.09999",
        "Subtracting a learned average from the rewards of a discounted learner: Centered Q.",
        "https://arxiv.org/abs/2405.09999",
    ),
}
