"""The paper's network. Start with `network`, which joins the other two.

amplitudes -> autoencoder -> PWConv -> stages (blocks) -> pooling -> head
"""
