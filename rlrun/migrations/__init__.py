"""All that turns what earlier formats stored into today's form."""
