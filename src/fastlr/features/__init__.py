"""Featurisers: the user's texts, table or matrix to the rows that a fit takes."""
