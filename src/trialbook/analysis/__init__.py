"""From stored records to figures."""
