"""Fitting and measuring the forecast's error model: python -m tools.forecasts fit|measure"""
