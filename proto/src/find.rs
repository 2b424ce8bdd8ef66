//! Putting the pages of a `Find` together again.

use crate::v1::FindResponse;

impl FindResponse {
    /// Adds the next page, and joins the parts of any match that was cut.
    pub fn append(&mut self, page: Self) {
        self.next_page_token = page.next_page_token;
        for part in page.matches {
            match self.matches.last_mut() {
                Some(earlier) if part.continued => {
                    earlier.text.push_str(&part.text);
                    earlier.records.extend(part.records);
                }
                _ => self.matches.push(part),
            }
        }
    }
}
