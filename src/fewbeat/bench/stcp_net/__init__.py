"""The experiments of the STCP-Net paper."""
