"""Which currency an exchange trades in, and how an amount of it is written. This module is light to import."""

# The calendars of exchange_calendars that trade in each currency. Every other calendar trades in US dollars.
_CALENDARS = {
    "AED": "XDFM",
    "ARS": "XBUE",
    "AUD": "XASX",
    "BMD": "XBDA",
    "BRL": "BVMF",
    "CAD": "XTSE",
    "CHF": "XSWX",
    "CLP": "XSGO",
    "CNY": "XSHG",
    "COP": "XBOG",
    "CZK": "XPRA",
    "DKK": "XCSE",
    "EUR": "ASEX XAMS XBEL XBRA XBRU XCYS XDUB XDUS XEEE XETR XEUR XFRA XHAM XHEL XLIS XLIT XLJU XLUX XMAD XMIL XPAR "
    "XRIS XSTU XTAL XWBO XZAG",
    "GBP": "XLON",
    "HKD": "XHKG",
    "HUF": "XBUD",
    "IDR": "XIDX",
    "ILS": "XTAE",
    "INR": "XBOM",
    "ISK": "XICE",
    "JPY": "XTKS",
    "KRW": "XKRX",
    "KZT": "AIXK",
    "MXN": "XMEX",
    "MYR": "XKLS",
    "NOK": "XOSL",
    "NZD": "XNZE",
    "PEN": "XLIM",
    "PHP": "XPHS",
    "PKR": "XKAR",
    "PLN": "XWAR",
    "RON": "XBSE",
    "RUB": "XMOS",
    "SAR": "XSAU",
    "SEK": "XSTO",
    "SGD": "XSES",
    "THB": "XBKK",
    "TRY": "XIST",
    "TWD": "XTAI",
    "ZAR": "XJSE",
}
_CURRENCIES = {calendar: currency for currency, calendars in _CALENDARS.items() for calendar in calendars.split()}
_SIGNS = {
    "AUD": "A$",
    "BRL": "R$",
    "CAD": "C$",
    "CNY": "CN¥",
    "EUR": "€",
    "GBP": "£",
    "HKD": "HK$",
    "INR": "₹",
    "JPY": "¥",
    "KRW": "₩",
    "NZD": "NZ$",
    "SGD": "S$",
    "TWD": "NT$",
    "USD": "$",
}


def currency_of(calendar: str) -> str:
    """The home currency of the exchange with this calendar code."""
    return _CURRENCIES.get(calendar, "USD")


def currency_sign(currency: str) -> str:
    """The usual sign of a currency, such as NT$ for TWD, or else its code."""
    return _SIGNS.get(currency, currency)


def money(amount: float, currency: str, decimals: int = 0) -> str:
    """An amount as a report writes it: $1,250, −NT$400, or CHF 75 for a currency with no sign."""
    minus = "−" if round(amount, decimals) < 0 else ""
    return f"{minus}{_SIGNS.get(currency, f'{currency} ')}{abs(amount):,.{decimals}f}"
