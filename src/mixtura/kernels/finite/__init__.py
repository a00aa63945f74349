"""Compiled arithmetic of finite mixtures."""
