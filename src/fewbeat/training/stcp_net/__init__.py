"""Training STCP-Net and its baselines on episodes. The networks and losses are in `nn/stcp_net`."""
