"""This package learns maps into a space in which a Parzen classifier does well."""
