"""The network of CGF's neural form (section 4.1.4 of its paper). It trains in JAX and scores in NumPy.

One network predicts every column that can change, each from its own causes. The outcome has another, so that
predicting it well cannot bend the twins, and sample weights apply to that one alone.

In a search for the graph, an edge's strength is the norm of the first layer's weights on its cause. The strongest edges
that make no cycle are kept, and the network is refitted on them without the penalties.
"""
