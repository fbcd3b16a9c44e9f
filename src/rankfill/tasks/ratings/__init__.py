"""Ratings: the recommender and its parts."""
