"""The user's labels as classes, and as the targets that a fit takes."""
