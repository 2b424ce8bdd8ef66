//! Which names mark a credential. Case and punctuation are ignored, so `X-Api-Key` is `apiKey`.

const ANYWHERE: &[&str] = &["password", "passwd", "passphrase"];
const AT_THE_END: &[&str] = &[
    "accesskey",
    "apikey",
    "assertion",
    "authcode",
    "authkey",
    "authorization",
    "authorizationcode",
    "codeverifier",
    "cookie",
    "cookies",
    "credential",
    "credentials",
    "csrf",
    "devicecode",
    "jwt",
    "oauthverifier",
    "privatekey",
    "pwd",
    "samlresponse",
    "secret",
    "secretkey",
    "sessid",
    "sessionid",
    "sessionkey",
    "signature",
    "subscriptionkey",
    "token",
    "xsrf",
];
/// Too short to be sought within other names.
const WHOLE: &[&str] = &[
    "auth",
    "authentication",
    "bearer",
    "code",
    "dpop",
    "key",
    "otp",
    "pass",
    "pin",
    "session",
    "sid",
    "sig",
    "ticket",
    "totp",
];

pub fn is_credential(name: &[u8]) -> bool {
    let letters = name.iter().filter(|byte| byte.is_ascii_alphanumeric());
    let name: String = letters.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
    WHOLE.contains(&name.as_str())
        || AT_THE_END.iter().any(|end| name.ends_with(end))
        || ANYWHERE.iter().any(|part| name.contains(part))
}

pub fn is_credential_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name != "access-control-allow-credentials" && is_credential(name.trim_start_matches("x-").as_bytes())
}
