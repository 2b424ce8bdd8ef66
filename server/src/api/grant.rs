//! What a caller may do, and the tokens that say so.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tonic::{Request, Status};

use super::Reason;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Grant {
    Owner,
    Reader { session_id: String, expires: SystemTime },
}

impl Grant {
    pub(super) fn of<T>(request: &Request<T>) -> Result<&Self, Status> {
        request
            .extensions()
            .get()
            .ok_or_else(|| Reason::BadToken.with("the call has no token"))
    }

    /// The one session that the caller may see, unless it may see all.
    pub(super) fn only_session(&self) -> Option<&str> {
        match self {
            Self::Owner => None,
            Self::Reader { session_id, .. } => Some(session_id),
        }
    }

    pub(crate) fn require_owner(&self) -> Result<(), Status> {
        if *self == Self::Owner {
            Ok(())
        } else {
            Err(Reason::ReadOnly.with("this token is read-only"))
        }
    }
}

/// Checks the owner's token, and makes and checks read-only ones. Those are signed rather than
/// remembered, so they outlast a restart, and a new owner's token revokes them all.
#[derive(Clone)]
pub(crate) struct Tokens {
    owner: blake3::Hash,
}

impl Tokens {
    pub(crate) fn new(owner_token: &str) -> Self {
        Self {
            owner: blake3::hash(owner_token.as_bytes()),
        }
    }

    pub(crate) fn issue(&self, session_id: &str, expires: SystemTime) -> String {
        let claims = format!(
            "ro.{session_id}.{}",
            expires.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis()
        );
        format!("{claims}.{}", self.sign(&claims))
    }

    pub(crate) fn verify(&self, token: &str, now: SystemTime) -> Result<Grant, Status> {
        // Tokens and signatures are compared as `blake3::Hash`, whose comparison takes constant time.
        if blake3::hash(token.as_bytes()) == self.owner {
            return Ok(Grant::Owner);
        }
        match self.signed_claims(token) {
            Some((id, expires)) if now < expires => Ok(Grant::Reader {
                session_id: id.to_owned(),
                expires,
            }),
            Some(_) => Err(Reason::BadToken.with("the token has run out")),
            None => Err(Reason::BadToken.with("the token is wrong")),
        }
    }

    /// The session and the expiry of a read-only token, if its signature is right.
    fn signed_claims<'a>(&self, token: &'a str) -> Option<(&'a str, SystemTime)> {
        let (claims, signature) = token.rsplit_once('.')?;
        if signature.parse::<blake3::Hash>().ok()? != self.sign(claims) {
            return None;
        }
        let (id, millis) = claims.strip_prefix("ro.")?.split_once('.')?;
        Some((id, UNIX_EPOCH + Duration::from_millis(millis.parse().ok()?)))
    }

    fn sign(&self, claims: &str) -> blake3::Hash {
        blake3::keyed_hash(self.owner.as_bytes(), claims.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_only_token_holds_only_as_issued() {
        let tokens = Tokens::new("secret");
        let expires = UNIX_EPOCH + Duration::from_secs(10);
        let token = tokens.issue("abc", expires);
        assert_eq!(
            tokens.verify(&token, UNIX_EPOCH).unwrap(),
            Grant::Reader {
                session_id: "abc".into(),
                expires
            }
        );
        assert!(tokens.verify(&token, expires).is_err());
        assert!(tokens.verify(&token.replace("abc", "abd"), UNIX_EPOCH).is_err());
        assert!(tokens.verify(&token.replace(".10000.", ".90000."), UNIX_EPOCH).is_err());
        assert!(Tokens::new("other").verify(&token, UNIX_EPOCH).is_err());
        assert!(tokens.verify("", UNIX_EPOCH).is_err());
    }
}
