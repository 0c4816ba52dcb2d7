"""Random values that are meant to be seen: keys for browsers, ids of objects, and digests."""

import base64
import re

_PUBLISHABLE = re.compile(
    r"""sb_publishable_[\w-]{1,40}                              # Supabase
    | pk_(?:live|test|prod|sandbox|sbox)_[A-Za-z0-9=]{1,110}    # Stripe, Clerk, Paystack and others
    | (?:pi|seti|src|cs)_\w{1,80}_secret_[A-Za-z0-9]{1,80}      # Stripe, for the page of one payment
    | (?:fcsess|cuss|accs)_(?:client_)?secret_\w{1,80}          # Stripe, for one session in a browser
    | pk\.eyJ[\w-]{1,200}\.[\w-]{22}                            # Mapbox
    | phc_[A-Za-z0-9]{1,48}                                     # PostHog
    | pub[0-9a-f]{32}                                           # Datadog
    | pubkey-[0-9a-f]{32}                                       # Mailgun
    | NRJS-[0-9a-f]{19}                                         # New Relic
    | FLWPUBK(?:_TEST)?-[0-9a-f]{32}-X                          # Flutterwave
    | rzp_(?:live|test)_[A-Za-z0-9]{14}                         # Razorpay
    | (?:sandbox-)?sq0id[pb]-[\w-]{22}                          # Square
    | pk-lf-[0-9a-f-]{36}                                       # Langfuse
    | (?:public(?:-token)?|link)-(?:live|test|sandbox|development|production)-[0-9a-f-]{36}  # Plaid, Stytch
    | (?:[a-z]{1,12}[_-])?(?:publishable|public)[_-][\w-]{1,64}""",
    re.VERBOSE,
)
_JWT = re.compile(r"eyJ[\w-]{1,200}\.([\w-]{1,400})\.[\w-]{1,100}")
_ID_OR_DIGEST = re.compile(
    r"""(?:tok|btok|ctoken|pm|card|src|iauth)_[A-Za-z0-9]{14,32}    # Stripe's objects
    | 0x[0-9a-fA-F]{40}                                             # a contract's address
    | B[\w+/-]{86}=?                                                # a public P-256 key, as web push sends it
    | (?:sha\d{1,3}|md5|h1)[:-].* | (?:ssh|ecdsa)-.* | age1[a-z0-9]{58}""",
    re.VERBOSE,
)
_TYPED_ID = re.compile(r"(?:[a-z]{0,4}auth[a-z]?|ch|pi|py|pay|tr|txn)_[A-Za-z0-9]{8,32}")
_APPROVAL_CODE = re.compile(r"\d{1,12}|(?:[a-z]+[_-])*(?:authori[sz]ation|auth|code|id)(?:[_-][a-z]+)*")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_publishable(value: str) -> bool:
    value = value.removeprefix("Bearer ")
    return _PUBLISHABLE.fullmatch(value) is not None or _is_anonymous_jwt(value)


def _is_anonymous_jwt(value: str) -> bool:
    """Supabase's older key for browsers."""
    token = _JWT.fullmatch(value)
    if not token or not value.isascii() or len(token[1]) % 4 == 1:
        return False
    claims = base64.urlsafe_b64decode(token[1] + "==")
    return b'"role":"anon"' in claims and b'"iss":"supabase' in claims


def is_id_or_digest(value: str) -> bool:
    return _ID_OR_DIGEST.fullmatch(value) is not None


def is_authorization_id(value: str, name: str) -> bool:
    """In a payment API an authorization is an object. The header of that name has a capital or a scheme."""
    if not name.endswith(("authorization", "authorisation")):
        return False
    return bool(_TYPED_ID.fullmatch(value) or _APPROVAL_CODE.fullmatch(value))


def is_uuid(value: str) -> bool:
    return _UUID.fullmatch(value) is not None
