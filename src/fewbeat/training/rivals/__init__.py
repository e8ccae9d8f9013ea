"""The self-supervised methods that Beat-SSL and NERULA are compared with."""
