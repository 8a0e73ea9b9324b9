"""The Python library: what `import earmark` gives."""
