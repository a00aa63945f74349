"""The smooth prior behind posteriors: a few normal kernels, chosen by their evidence."""
