//! The stand-in's issues, comments and pull requests.

use serde_json::json;

use super::http::{Request, Response};
use super::server::page;
use super::shapes;
use super::world::World;

pub fn route(world: &mut World, request: &Request, parts: &[&str]) -> Option<Response> {
    let body = request.body["body"].as_str();
    if body.is_some_and(|body| body.len() > 65_536) {
        let errors = json!([{ "resource": "Issue", "code": "custom", "field": "body", "message": "body is too long" }]);
        let reply = json!({ "message": "Validation Failed", "documentation_url": "", "errors": errors });
        return Some(Response::json(422, &reply));
    }
    let asked = |name| request.query.get(name).map(String::as_str);
    let position =
        |world: &World, number: &str| world.issues.iter().position(|issue| issue.number.to_string() == number);
    Some(match (request.method.as_str(), parts) {
        ("GET", ["pulls"]) => {
            let pulls = world.pulls.iter().map(|pull| shapes::pull(world, pull));
            let pulls: Vec<_> =
                pulls.filter(|pull| asked("head").is_none_or(|head| pull["head"]["label"] == head)).collect();
            page(world, request, &pulls, |page| page.into())
        }
        ("GET", ["issues"]) => {
            let state = asked("state").unwrap_or("open");
            let mut issues: Vec<_> = world.issues.iter().rev().collect();
            issues.retain(|issue| state == "all" || issue.open == (state == "open"));
            issues.retain(|issue| asked("creator").is_none_or(|creator| creator == issue.author));
            for label in asked("labels").into_iter().flat_map(|labels| labels.split(',')) {
                issues.retain(|issue| issue.labels.iter().any(|has| has == label));
            }
            page(world, request, &issues, |page| page.iter().map(|issue| shapes::issue(world, issue)).collect())
        }
        ("POST", ["issues"]) if world.issues_disabled => Response::error(410, "Issues are disabled for this repo"),
        ("POST", ["issues"]) => {
            let labels = request.body["labels"].as_array().into_iter().flatten().filter(|_| !world.drops_labels);
            let labels: Vec<&str> = labels.filter_map(|label| label.as_str()).collect();
            world.add_issue(&world.login(), request.body["title"].as_str()?, body, &labels);
            Response::json(201, &shapes::issue(world, world.issues.last()?))
        }
        ("GET", ["issues", number]) => {
            Response::json(200, &shapes::issue(world, &world.issues[position(world, number)?]))
        }
        ("PATCH", ["issues", number]) => {
            let index = position(world, number)?;
            let issue = &mut world.issues[index];
            issue.body = Some(body?.into());
            issue.title = request.body["title"].as_str().unwrap_or(&issue.title).into();
            match request.body["state"].as_str() {
                Some("closed") => issue.close("completed"),
                Some(_) => issue.open = true,
                None => {}
            }
            Response::json(200, &shapes::issue(world, &world.issues[index]))
        }
        ("GET", ["issues", number, "comments"]) => {
            let number = world.issues[position(world, number)?].number;
            let comments: Vec<_> = world.comments.iter().filter(|comment| comment.issue == number).collect();
            page(world, request, &comments, |page| page.iter().map(|comment| shapes::comment(world, comment)).collect())
        }
        ("POST", ["issues", number, "comments"]) => {
            let number = world.issues[position(world, number)?].number;
            if world.comments.iter().filter(|comment| comment.issue == number).count() >= 2500 {
                return Some(Response::error(403, "Commenting is disabled on issues with more than 2500 comments"));
            }
            world.add_comment(number, &world.login(), body?);
            Response::json(201, &shapes::comment(world, world.comments.last()?))
        }
        ("PATCH", ["issues", "comments", id]) => {
            let index = world.comments.iter().position(|comment| comment.id.to_string() == *id)?;
            world.comments[index].body = body?.into();
            Response::json(200, &shapes::comment(world, &world.comments[index]))
        }
        _ => return None,
    })
}
