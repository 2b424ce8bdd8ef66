//! Which names mark a credential. A name is split into words, so `X-Api-Key`, `apiKey` and `user[api_key]` are alike.
//! The last word says what a field holds: `access_token` is a credential, and `token_type` is none.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

/// What a name says of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// People choose it or type it, so it may be short or a plain word.
    Password,
    /// A machine made it.
    Token,
    /// The name is also used for ordinary data, as `code` and `key` are.
    Ambiguous,
}

// In the lists of endings, a name's words are joined, so `csrfmiddlewaretoken` and `mfa_code` both match.
const PASSWORD_ENDINGS: &str = "password passwd passphrase passcode pwd pincode mfacode otpcode 2facode factorcode \
    smscode recoverycode backupcode verificationcode securitycode onetimecode securityanswer secretanswer \
    cardnumber ccnumber";
const TOKEN_ENDINGS: &str = "token secret jwt csrf xsrf credential cookie authorization assertion signature \
    sessid sessionid accesskey accountkey adminkey apikey appkey applicationkey authkey clientkey encryptionkey \
    functionskey licensekey masterkey privatekey secretkey sessionkey signingkey subscriptionkey \
    consumerkey developerkey rolekey servicekey sshkey stripekey writekey \
    accesscode activationcode authcode authorizationcode devicecode logincode oobcode resetcode \
    codeverifier oauthverifier samlresponse samlart wresult wpnonce ajaxnonce fbdtsg oidcdata";
// These are too short to be sought within a word: `compass` is no `pass`.
const PASSWORD_WORDS: &str = "pass pw pswd psw pin otp totp otc cvc cvv";
const TOKEN_WORDS: &str = "auth bearer dpop sid";
/// These count only as the whole name: `zip_code` and `sort_key` are ordinary.
const TOKEN_NAMES: &str = "authentication session sig ticket";
const AMBIGUOUS_NAMES: &str = "code key access refresh";
/// A name with one of these anywhere in it may hold a password.
const PASSWORD_PARTS: &str = "password passwd passphrase";
/// Words at the end that leave the meaning to the word before them, as in `id_token_hint`.
const QUALIFIERS: &str = "hint hash value val attempt confirm confirmation again repeat new old current raw plain \
    text string str input field base b v encoded encrypted";

const HARMLESS_HEADERS: &str = "access-control-allow-credentials refresh";
/// A header whose last word is `key` is a credential, unless one of these words comes before it.
const HARMLESS_KEYS: &str = "websocket idempotency surrogate cache public partition routing sort variant";

/// Of a longer name, only the end is read.
const LONGEST_NAME: usize = 128;
const MOST_REMEMBERED: usize = 4096;

pub fn is_credential(name: &[u8]) -> bool {
    kind(name).is_some()
}

pub fn is_credential_header(name: &str) -> bool {
    header_kind(name).is_some()
}

pub(super) fn kind(name: &[u8]) -> Option<Kind> {
    thread_local! {
        /// Data repeats a few names very often, and a look-up costs much less than splitting a name.
        static SEEN: RefCell<HashMap<Vec<u8>, Option<Kind>>> = RefCell::default();
    }
    let name = &name[name.len().saturating_sub(LONGEST_NAME)..];
    if !has_listed_word(name) {
        return None;
    }
    SEEN.with_borrow_mut(|seen| {
        if let Some(kind) = seen.get(name) {
            return *kind;
        }
        if seen.len() == MOST_REMEMBERED {
            seen.clear();
        }
        *seen.entry(name.to_vec()).or_insert(classify(name))
    })
}

/// A quick first test, which spares the ids in a large JSON body from being split into words.
fn has_listed_word(name: &[u8]) -> bool {
    static LISTED: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let lists = [
            PASSWORD_ENDINGS,
            TOKEN_ENDINGS,
            PASSWORD_WORDS,
            TOKEN_WORDS,
            TOKEN_NAMES,
            AMBIGUOUS_NAMES,
            PASSWORD_PARTS,
        ];
        AhoCorasick::new(lists.iter().flat_map(|list| list.split(' '))).expect("the lists are short")
    });
    let mut joined = name.to_ascii_lowercase();
    joined.retain(u8::is_ascii_alphanumeric);
    LISTED.is_match(&joined)
}

fn classify(name: &[u8]) -> Option<Kind> {
    // In `user[key]` and `form.code`, the field's own name is the last part.
    let own_name = name
        .rsplit(|byte| b"[].:$/".contains(byte))
        .find(|part| part.iter().any(u8::is_ascii_alphabetic));
    let own_name = words(own_name?).concat();
    let mut words = words(name);
    let whole = words.concat();
    let is_about_password = PASSWORD_PARTS.split(' ').any(|part| whole.contains(part));
    while words.len() > 1
        && words
            .last()
            .is_some_and(|last| is_among(last, QUALIFIERS) || is_number(last))
    {
        words.pop();
    }
    let last = words.last()?;
    let joined = words.concat();
    let singular = joined.strip_suffix('s').unwrap_or(&joined);
    let ends_in = |endings: &str| endings.split(' ').any(|ending| singular.ends_with(ending));
    if ends_in(PASSWORD_ENDINGS) || is_among(last, PASSWORD_WORDS) {
        Some(Kind::Password)
    } else if ends_in(TOKEN_ENDINGS) || is_among(last, TOKEN_WORDS) || is_among(&own_name, TOKEN_NAMES) {
        Some(Kind::Token)
    } else if is_about_password || is_among(&own_name, AMBIGUOUS_NAMES) {
        Some(Kind::Ambiguous)
    } else {
        None
    }
}

pub(super) fn header_kind(name: &str) -> Option<Kind> {
    let name = name.to_ascii_lowercase();
    if is_among(&name, HARMLESS_HEADERS) {
        return None;
    }
    match name.strip_suffix("-key").and_then(|start| start.rsplit('-').next()) {
        Some(word) => (!is_among(word, HARMLESS_KEYS)).then_some(Kind::Token),
        None => kind(name.trim_start_matches("x-").as_bytes()),
    }
}

/// The lower-case words of a name. Punctuation, a capital after a small letter, and digits each start a word.
pub(super) fn words(name: &[u8]) -> Vec<String> {
    let is_one_word = |before: &u8, after: &u8| {
        before.is_ascii_alphanumeric()
            && after.is_ascii_alphanumeric()
            && before.is_ascii_digit() == after.is_ascii_digit()
            && !(before.is_ascii_lowercase() && after.is_ascii_uppercase())
    };
    let words = name
        .chunk_by(is_one_word)
        .filter(|word| word[0].is_ascii_alphanumeric());
    words
        .map(|word| String::from_utf8_lossy(word).to_ascii_lowercase())
        .collect()
}

/// Whether `list`, in which spaces part the words, has this word.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_number(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit())
}
